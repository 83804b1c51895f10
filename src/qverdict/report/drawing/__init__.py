"""Panels of plain marks, laid out once and then written both as SVG and as PDF.

Each panel is as wide as a phone, so the page can reflow them; a plotting library's figure cannot.
"""
