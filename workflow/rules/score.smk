rule noise:
    """Score one trained hybrid at each noise level."""
    input:
        weights=layout.weights,
    output:
        scores=layout.noise_scores,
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
        scores=layout.shot_scores,
        stamp=layout.stamp("shots"),
    log:
        layout.log("shots"),
    resources:
        **needs("shots"),
    shell:
        step("shots")


rule probe:
    """Shifts, constraints and cost of one model's runs on one dataset."""
    input:
        upstream("probe"),
    output:
        shifts=layout.shift_scores,
        constraints=layout.constraint_scores,
        cost=layout.cost_scores,
        stamp=layout.stamp("probe"),
    log:
        layout.log("probe"),
    resources:
        **needs("probe"),
    shell:
        step("probe")


rule calibrate:
    """Calibration of every model on one dataset, with paired intervals."""
    input:
        upstream("calibrate"),
    output:
        scores=layout.calibration_scores,
        differences=layout.calibration_difference_scores,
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
        session.stamps(jobs.scoring),
