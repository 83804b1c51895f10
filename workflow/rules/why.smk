rule diagnose:
    """Gradients, expressibility, entanglement and light cones of one circuit, whatever the data."""
    input:
        **declared("diagnose", "files", "preprocessor"),
        due=if_due("diagnose"),
    output:
        readings=layout.circuit_diagnostics,
        stamp=layout.stamp("diagnose"),
    log:
        layout.log("diagnose"),
    conda:
        ENVIRONMENT
    resources:
        **needs("diagnose"),
    shell:
        step("diagnose")


rule diagnose_kernel:
    """One kernel beside its control's, on training rows of one dataset's first fold."""
    input:
        **declared("diagnose_kernel", "files", "run", "control_run", "indices"),
        data=ancient(layout.data),
        profile=ancient(layout.profile),
        due=if_due("diagnose_kernel"),
    output:
        readings=layout.kernel_diagnostics,
        stamp=layout.stamp("diagnose_kernel"),
    log:
        layout.log("diagnose_kernel"),
    conda:
        ENVIRONMENT
    resources:
        **needs("diagnose_kernel"),
    shell:
        step("diagnose_kernel")
