rule summary:
    """Every run's metrics, the verdicts and the record."""
    input:
        upstream("summary"),
    output:
        runs=layout.runs,
        summary=layout.summary,
        comparisons=layout.comparisons,
        cross_dataset=layout.cross_dataset,
        record=layout.record,
        verdicts=layout.verdicts,
        stamp=layout.stamp("summary"),
    log:
        layout.log("summary"),
    localrule: True
    shell:
        step("summary")


rule tables:
    """One table for each question that the study puts to its runs."""
    input:
        upstream("tables"),
    output:
        layout.cost,
        layout.calibration,
        layout.reliability,
        [layout.calibration_differences] if study.controls else [],
        [layout.noise, layout.noise_summary] if study.controls and study.noise_levels else [],
        [layout.shots] if study.controls and study.shots else [],
        [layout.shifts] if study.shifts else [],
        [layout.constraints] if study.constraints else [],
        stamp=layout.stamp("tables"),
    log:
        layout.log("tables"),
    localrule: True
    shell:
        step("tables")
