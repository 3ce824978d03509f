usage:
  mandatory-flags:
    desc: None. Without further settings, the workflow runs the paper's study on text8.
  software-stack-deployment:
    conda: true
    singularity: false
    singularity+conda: false
  report: true
