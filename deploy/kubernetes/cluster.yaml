# Needs the Dask operator, which names the scheduler's service chdask-scheduler, and the secret
# chdask-tls (see deploy/README.md). No pod starts without it.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: chdask
spec:
  scheduler:
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
      containers:
        - name: scheduler
          image: chdask:0.2.0
          args: [dask, scheduler, --port, "8786", --no-dashboard, --dashboard-address, ":8787"]
          env:
            - {name: DASK_CONFIG, value: /etc/chdask/tls/tls.yaml}
            # The operator removes no worker until the port http-dashboard has answered it. So this
            # web server stays open, but without Dask's pages and API: the answer is 404.
            - {name: DASK_DISTRIBUTED__SCHEDULER__PRELOAD, value: "[]"}
          volumeMounts:
            - &tls-mount {name: tls, mountPath: /etc/chdask/tls, readOnly: true}
          ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
            - {name: http-dashboard, containerPort: 8787, protocol: TCP}
          readinessProbe:
            tcpSocket: {port: tcp-comm}
          resources:
            requests: {cpu: "1", memory: 1Gi}
      volumes:
        - &tls {name: tls, secret: {secretName: chdask-tls, defaultMode: 0440}}
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: chdask
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
        - {name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP}
  worker:
    replicas: 8
    spec:
      securityContext:
        {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: worker
          image: chdask:0.2.0
          # The operator sets DASK_WORKER_NAME.
          args: [dask, worker, "tls://chdask-scheduler:8786", --name, $(DASK_WORKER_NAME),
                 --nthreads, "1", --no-dashboard]
          env:
            - {name: DASK_CONFIG, value: /etc/chdask/tls/tls.yaml}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: data, mountPath: /data, readOnly: true}
            - *tls-mount
      volumes:
        - *tls
        - name: data
          persistentVolumeClaim: {claimName: chdask-data}
---
# Every connection to Dask needs the certificate. Besides that, only chdask's own pods and the
# operator may connect at all.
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
