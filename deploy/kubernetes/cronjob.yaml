apiVersion: batch/v1
kind: CronJob
metadata:
  name: chdask-nightly
spec:
  schedule: "30 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      podFailurePolicy:  # trying again cannot mend wrong usage, and would hide rejected files
        rules:
          - action: FailJob
            onExitCodes: {operator: In, values: [2, 3]}
      template:
        metadata:
          labels: {app: chdask-nightly}
        spec:
          restartPolicy: Never
          # Without the policy, each mount would change every input's ctime, and all be read again.
          securityContext:
            {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch}
          containers:
            - name: chdask
              image: chdask:0.2.0
              args: [chdask, run, /data/incoming, --store, "s3://solar/archive.zarr",
                     --scheduler, "tls://chdask-scheduler:8786"]
              envFrom:  # AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, and a region or an endpoint
                - secretRef: {name: chdask-s3}
              env:
                - {name: DASK_CONFIG, value: /etc/chdask/tls/tls.yaml}
              resources:
                requests: {cpu: "1", memory: 1Gi}
              volumeMounts:
                - {name: data, mountPath: /data, readOnly: true}
                - {name: tls, mountPath: /etc/chdask/tls, readOnly: true}
          volumes:
            - {name: tls, secret: {secretName: chdask-tls, defaultMode: 0440}}
            - name: data
              persistentVolumeClaim: {claimName: chdask-data}
