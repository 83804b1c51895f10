rule summary:
    """Every run's metrics, the verdicts and the record."""
    input:
        upstream("summary"),
    output:
        jobs("summary").output_files,
        stamp=layout.stamp("summary"),
    log:
        layout.log("summary"),
    localrule: True
    shell:
        step("summary")


rule sweeps:
    """The verdicts under noise, with shots, and from fewer rows."""
    input:
        upstream("sweeps"),
    output:
        jobs("sweeps").output_files,
        stamp=layout.stamp("sweeps"),
    log:
        layout.log("sweeps"),
    localrule: True
    shell:
        step("sweeps")


rule collect:
    """Calibration, shifts, constraints and cost of every model."""
    input:
        upstream("collect"),
    output:
        jobs("collect").output_files,
        stamp=layout.stamp("collect"),
    log:
        layout.log("collect"),
    localrule: True
    shell:
        step("collect")


rule tables:
    input:
        session.stamps(jobs.tables),
