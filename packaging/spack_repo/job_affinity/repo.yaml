repo:
  namespace: job_affinity
  api: v2.2
