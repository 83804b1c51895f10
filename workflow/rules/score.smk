rule noise:
    """Predict with one trained hybrid at each noise level."""
    input:
        **declared("noise", "files"),
        manifest=ancient(layout.manifest),
        weights=ancient(layout.weights),
        validation=ancient(layout.validation_rows),
        test=ancient(layout.test_rows),
        due=if_due("noise"),
    output:
        predictions=layout.noise_predictions,
        stamp=layout.stamp("noise"),
    log:
        layout.log("noise"),
    conda:
        ENVIRONMENT
    resources:
        **needs("noise"),
    shell:
        step("noise")


rule shots:
    """Predict with one trained hybrid with each number of shots."""
    input:
        **declared("shots", "files"),
        manifest=ancient(layout.manifest),
        weights=ancient(layout.weights),
        validation=ancient(layout.validation_rows),
        test=ancient(layout.test_rows),
        due=if_due("shots"),
    output:
        predictions=layout.shot_predictions,
        stamp=layout.stamp("shots"),
    log:
        layout.log("shots"),
    conda:
        ENVIRONMENT
    resources:
        **needs("shots"),
    shell:
        step("shots")


rule device:
    """Predict with one trained quantum model under each noise model."""
    input:
        **declared("device", "files"),
        manifest=ancient(layout.manifest),
        weights=ancient(layout.weights),
        validation=ancient(layout.validation_rows),
        test=ancient(layout.test_rows),
        due=if_due("device"),
    output:
        predictions=layout.device_predictions,
        stamp=layout.stamp("device"),
    log:
        layout.log("device"),
    conda:
        ENVIRONMENT
    resources:
        **needs("device"),
    shell:
        step("device")


rule shift:
    """Put shifted test rows to one model's runs on one dataset."""
    input:
        **declared("shift", "files", "run", "metrics", "test_rows"),
        due=if_due("shift"),
    output:
        predictions=layout.shift_predictions,
        scores=layout.shift_scores,
        stamp=layout.stamp("shift"),
    log:
        layout.log("shift"),
    conda:
        ENVIRONMENT
    resources:
        **needs("shift"),
    shell:
        step("shift")


rule constrain:
    """Count how often one model's runs on one dataset break its constraints."""
    input:
        **declared("constrain", "files", "run", "test_rows"),
        data=ancient(layout.data),
        profile=ancient(layout.profile),
        due=if_due("constrain"),
    output:
        scores=layout.constraint_scores,
        stamp=layout.stamp("constrain"),
    log:
        layout.log("constrain"),
    conda:
        ENVIRONMENT
    resources:
        **needs("constrain"),
    shell:
        step("constrain")


rule cost:
    """What one model's runs on one dataset cost to train and to apply."""
    input:
        **declared("cost", "files", "run", "metrics", "test_rows"),
        due=if_due("cost"),
    output:
        scores=layout.cost_scores,
        stamp=layout.stamp("cost"),
    log:
        layout.log("cost"),
    conda:
        ENVIRONMENT
    resources:
        **needs("cost"),
    shell:
        step("cost")


rule calibrate:
    """The calibration of one model on one dataset, with resamples for its intervals."""
    input:
        **declared("calibrate", "predictions", "indices"),
        data=ancient(layout.data),
        profile=ancient(layout.profile),
        due=if_due("calibrate"),
    output:
        resamples=layout.calibration_resamples,
        reliability=layout.reliability_scores,
        stamp=layout.stamp("calibrate"),
    log:
        layout.log("calibrate"),
    conda:
        ENVIRONMENT
    resources:
        **needs("calibrate"),
    shell:
        step("calibrate")


rule scores:
    input:
        session.target(
            "noise", "shots", "device", "curve", "shift", "constrain", "cost", "calibrate"
        ),
