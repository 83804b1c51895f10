rule report:
    """The page that people read, with its figures and main table for a paper."""
    input:
        upstream("report"),
    output:
        jobs("report").output_files,
        stamp=layout.stamp("report"),
    log:
        layout.log("report"),
    localrule: True
    shell:
        step("report")


rule calibration_control:
    """A calibration experiment whose answer is known. It needs nothing of the study."""
    output:
        record=layout.control_record,
        metrics=layout.control_metrics,
        figure=layout.control_figure,
        stamp=layout.stamp("calibration_control"),
    log:
        layout.log("calibration_control"),
    localrule: True
    shell:
        step("calibration_control")
