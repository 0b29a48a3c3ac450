# Holds incoming/ and archive.zarr. Its storage class must support file locks, as NFSv4 does.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: chdask-data
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 100Gi
