# Edits its project, and shows that it cannot plant a git hook manager's config there.
apiVersion: batch/v1
kind: Job
metadata:
  name: paddock-example
spec:
  backoffLimit: 0
  template:
    metadata:
      annotations:
        # Holds for every container of the pod, and only narrows the node's /etc/paddock/oci.toml.
        io.github.paddock-sandbox.policy: |
          version = 1
          write.deny = ["generated"]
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
          imagePullPolicy: IfNotPresent
          workingDir: /work # the project
          command:
            - sh
            - -ec
            - |
              echo hello > notes.txt
              echo planted > lefthook.yml || true
              if [ -e lefthook.yml ] || mkdir generated; then exit 1; fi
              paddock probe notes.txt lefthook.yml
          securityContext:
            readOnlyRootFilesystem: true
          volumeMounts:
            - { name: project, mountPath: /work }
            - { name: temp, mountPath: /tmp }
      volumes:
        - { name: project, emptyDir: {} }
        - { name: temp, emptyDir: {} }
