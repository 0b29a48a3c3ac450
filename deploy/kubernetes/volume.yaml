# Holds incoming/, which every pod reads. The store is in a bucket.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: chdask-data
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 100Gi
