apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
makeIPTablesUtilChains: false
enableServer: false
runtimeRequestTimeout: 10m
# The disk is small, and no image could be pulled again.
evictionHard: { memory.available: 1Mi }
imageGCHighThresholdPercent: 100
localStorageCapacityIsolation: false
