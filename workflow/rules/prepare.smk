rule dataset:
    """Read and check one source."""
    input:
        **declared("dataset", "files"),
        due=if_due("dataset"),
    output:
        data=layout.data,
        profile=layout.profile,
        stamp=layout.stamp("dataset"),
    log:
        layout.log("dataset"),
    conda:
        ENVIRONMENT
    resources:
        **needs("dataset"),
    shell:
        step("dataset")


rule split:
    """Choose one fold's training, validation and test rows."""
    input:
        data=ancient(layout.data),
        profile=ancient(layout.profile),
        due=if_due("split"),
    output:
        indices=layout.indices,
        stamp=layout.stamp("split"),
    log:
        layout.log("split"),
    conda:
        ENVIRONMENT
    resources:
        **needs("split"),
    shell:
        step("split")


rule fold:
    """Impute, scale and oversample one fold, from its training part alone."""
    input:
        data=ancient(layout.data),
        profile=ancient(layout.profile),
        indices=ancient(layout.indices),
        due=if_due("fold"),
    output:
        train=layout.train_rows,
        validation=layout.validation_rows,
        test=layout.test_rows,
        preprocessor=layout.preprocessor,
        seeds=layout.seeds,
        stamp=layout.stamp("fold"),
    log:
        layout.log("fold"),
    conda:
        ENVIRONMENT
    resources:
        **needs("fold"),
    shell:
        step("fold")


rule plan:
    """Say what the study will do and what it can show. Trains nothing."""
    input:
        **declared("plan", "files"),
        due=if_due("plan"),
    output:
        table=layout.plan,
        text=layout.plan_text,
        stamp=layout.stamp("plan"),
    log:
        layout.log("plan"),
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        step("plan")


rule datasets:
    input:
        session.target("dataset"),


rule indices:
    input:
        session.target("split"),


rule folds:
    input:
        session.target("fold"),
