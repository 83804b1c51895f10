rule noise:
    """Score one trained hybrid at each noise level."""
    input:
        weights=layout.weights,
    output:
        predictions=layout.noise_predictions,
        stamp=layout.stamp("noise"),
    log:
        layout.log("noise"),
    resources:
        **needs("noise"),
    shell:
        step("noise")


rule shots:
    """Score one trained hybrid with each number of shots."""
    input:
        weights=layout.weights,
    output:
        predictions=layout.shot_predictions,
        stamp=layout.stamp("shots"),
    log:
        layout.log("shots"),
    resources:
        **needs("shots"),
    shell:
        step("shots")


rule shift:
    """One model's runs on shifted test rows."""
    input:
        upstream("shift"),
    output:
        predictions=layout.shift_predictions,
        scores=layout.shift_scores,
        stamp=layout.stamp("shift"),
    log:
        layout.log("shift"),
    resources:
        **needs("shift"),
    shell:
        step("shift")


rule constrain:
    """Whether one model's runs keep the constraints."""
    input:
        upstream("constrain"),
    output:
        scores=layout.constraint_scores,
        stamp=layout.stamp("constrain"),
    log:
        layout.log("constrain"),
    resources:
        **needs("constrain"),
    shell:
        step("constrain")


rule cost:
    """What one model's runs cost."""
    input:
        upstream("cost"),
    output:
        scores=layout.cost_scores,
        stamp=layout.stamp("cost"),
    log:
        layout.log("cost"),
    resources:
        **needs("cost"),
    shell:
        step("cost")


rule calibrate:
    """One model's calibration, in the sample and its resamples."""
    input:
        upstream("calibrate"),
    output:
        resamples=layout.calibration_resamples,
        reliability=layout.reliability_scores,
        stamp=layout.stamp("calibrate"),
    log:
        layout.log("calibrate"),
    resources:
        **needs("calibrate"),
    shell:
        step("calibrate")


rule scores:
    input:
        session.stamps(
            lambda: [job for last in jobs.tables() for job in last.after if "model" in job.at]
        ),
