# Dask's own settings. Name this file in DASK_CONFIG for the scheduler, the workers and chdask.
distributed:
  comm:
    require-encryption: true
    default-scheme: tls
    tls:
      ca-file: /etc/chdask/tls/ca.pem
      scheduler: &identity
        cert: /etc/chdask/tls/cert.pem
        key: /etc/chdask/tls/key.pem
      worker: *identity
      client: *identity
