# Needs the Dask operator, which names the scheduler's service chdask-scheduler.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: chdask
spec:
  scheduler:
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 1000}
      containers:
        - name: scheduler
          image: chdask:0.1.0
          args: [dask, scheduler, --port, "8786", --no-dashboard]
          ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
          readinessProbe:
            tcpSocket: {port: tcp-comm}
          resources:
            requests: {cpu: "1", memory: 1Gi}
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: chdask
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
  worker:
    replicas: 8
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 1000}
      containers:
        - name: worker
          image: chdask:0.1.0
          # The operator sets DASK_SCHEDULER_ADDRESS and DASK_WORKER_NAME.
          args: [dask, worker, --name, $(DASK_WORKER_NAME), --nthreads, "1", --no-dashboard]
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: data, mountPath: /data, readOnly: true}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: chdask-data}
---
# Whoever reaches a scheduler can run code on its workers, so only chdask's own pods may.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: chdask
spec:
  podSelector:
    matchLabels: {dask.org/cluster-name: chdask}
  ingress:
    - from:
        - podSelector:
            matchLabels: {dask.org/cluster-name: chdask}
        - podSelector:
            matchLabels: {app: chdask-nightly}
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/name: dask-kubernetes-operator}
