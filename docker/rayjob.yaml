---
# For KubeRay 1.6 or later. Push the image where the cluster can pull it,
# and name it below.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: orderwood-store
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 20Gi
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: orderwood
spec:
  # The driver runs on the head, the only pod that mounts the store.
  entrypoint: orderwood screen optdigits --threshold 0.75
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions:
      mode: token
    headGroupSpec:
      rayStartParams:
        disable-usage-stats: "true"
      template:
        spec:
          securityContext: &user
            runAsNonRoot: true
            runAsUser: 1000
            fsGroup: 1000
          containers:
            - name: head
              image: &image orderwood:0.2.0
              resources: &size
                requests: {cpu: "4", memory: 8Gi}
                limits: {cpu: "4", memory: 8Gi}
              volumeMounts:
                - {name: store, mountPath: /store}
          volumes:
            - name: store
              persistentVolumeClaim:
                claimName: orderwood-store
    workerGroupSpecs:
      - groupName: workers
        replicas: 3
        minReplicas: 3
        maxReplicas: 3
        rayStartParams: {}
        template:
          spec:
            securityContext: *user
            containers:
              - name: worker
                image: *image
                resources: *size
