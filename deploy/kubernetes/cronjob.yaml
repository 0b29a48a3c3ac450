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
          securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
          containers:
            - name: chdask
              image: chdask:0.1.0
              args: [chdask, run, /data/incoming, --store, /data/archive.zarr,
                     --scheduler, "tcp://chdask-scheduler:8786"]
              resources:
                requests: {cpu: "1", memory: 1Gi}
              volumeMounts:
                - {name: data, mountPath: /data}
          volumes:
            - name: data
              persistentVolumeClaim: {claimName: chdask-data}
