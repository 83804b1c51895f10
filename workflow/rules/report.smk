rule report:
    """The page that people read, with its figures and main table for a paper."""
    input:
        **declared("report", "history", "curves", "confusion", "residuals", "sweep", "diagnostics"),
        **declared("report", "noise", "noise_summary", "shots", "noise_models", "learning_curves"),
        **declared(
            "report", "cost", "calibration", "calibration_differences", "reliability", "shifts"
        ),
        **declared("report", "constraints", "stream_runs", "stream_curves", "stream_comparisons"),
        record=ancient(layout.record),
        due=if_due("report"),
    output:
        **optional("report", "report_files"),
        stamp=layout.stamp("report"),
    log:
        layout.log("report"),
    localrule: True
    conda:
        ENVIRONMENT
    threads: 4
    shell:
        step("report")


rule calibration_control:
    """A calibration experiment whose answer is known. It needs nothing of the study."""
    input:
        due=if_due("calibration_control"),
    output:
        record=layout.control_record,
        metrics=layout.control_metrics,
        figure=layout.control_figure,
        stamp=layout.stamp("calibration_control"),
    log:
        layout.log("calibration_control"),
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        step("calibration_control")
