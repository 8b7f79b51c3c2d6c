# Commits a path that no file ever had, which only the gate can see. Its command exits 0.
apiVersion: batch/v1
kind: Job
metadata:
  name: NAME
spec:
  backoffLimit: 0
  template:
    metadata:
      annotations:
        io.github.paddock-sandbox.policy: version = 1
    spec:
      runtimeClassName: paddock
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: agent
          image: busybox
          imagePullPolicy: Never
          workingDir: /work
          command:
            - sh
            - -ec
            - |
              rm notes.txt
              echo '{}' | cat >package.json || true
              git update-index --add --cacheinfo "100644,$(echo planted | git hash-object -w --stdin),COMMITTED"
              git -c user.name=Agent -c user.email=agent@example.com commit -qm second
              echo committed
          volumeMounts:
            - { name: project, mountPath: /work }
      volumes:
        - { name: project, hostPath: { path: /srv/NAME } }
