rule summary:
    """Every run's metrics, the verdicts and the record."""
    input:
        **declared("summary", "dataset", "indices", "seeds", "manifest", "metrics", "predictions"),
        **declared("summary", "stream_runs", "stream_curves", "stream_comparisons"),
        due=if_due("summary"),
    output:
        **optional("summary", "runs", "summary", "comparisons", "cross_dataset", "verdicts"),
        **optional("summary", "curves", "confusion", "residuals", "sweep"),
        record=layout.record,
        stamp=layout.stamp("summary"),
    log:
        layout.log("summary"),
    localrule: True
    conda:
        ENVIRONMENT
    threads: session.estimates.summary_threads()
    shell:
        step("summary")


rule sweeps:
    """Scores by noise level, noise model, number of shots and training size."""
    input:
        **declared("sweeps", "dataset", "predictions"),
        **declared("sweeps", "noise_predictions", "shot_predictions", "curve_predictions"),
        **declared("sweeps", "device_predictions"),
        runs=ancient(layout.runs),
        due=if_due("sweeps"),
    output:
        **optional("sweeps", "noise", "noise_summary", "shots", "noise_models", "learning_curves"),
        stamp=layout.stamp("sweeps"),
    log:
        layout.log("sweeps"),
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        step("sweeps")


rule collect:
    """One table for each question that was put to every model."""
    input:
        **declared("collect", "calibration_resamples", "reliability_scores"),
        **declared("collect", "cost_scores", "shift_scores", "constraint_scores"),
        **declared("collect", "circuit_diagnostics", "kernel_diagnostics"),
        due=if_due("collect"),
    output:
        **optional("collect", "cost", "calibration", "calibration_differences", "reliability"),
        **optional("collect", "shifts", "constraints", "diagnostics"),
        stamp=layout.stamp("collect"),
    log:
        layout.log("collect"),
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        step("collect")


rule tables:
    input:
        session.target("summary", "sweeps", "collect"),
