rule report:
    """The page that people read."""
    input:
        upstream("report"),
    output:
        page=layout.report,
        stamp=layout.stamp("report"),
    log:
        layout.log("report"),
    localrule: True
    shell:
        step("report")
