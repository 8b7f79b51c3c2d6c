# One machine a kernel generation. Each runs the tests of `make matrix` against
# its file in integration/matrix/boxes; see docs/kernels.md.
#
#   vagrant up ubuntu-2404                   boot and test
#   vagrant reload --provision ubuntu-2404   build and test again

PAYLOAD = ".vagrant/payload".freeze

Vagrant.configure("2") do |config|
  # The programs are static and built on the host, so a box installs nothing.
  config.trigger.before [:up, :reload] do |trigger|
    trigger.info = "Building paddock and its tests"
    trigger.run = { inline: "go run -C \"#{__dir__}\" ./integration/matrix -payload #{PAYLOAD}" }
  end
  config.vm.synced_folder ".", "/vagrant", disabled: true
  config.vm.synced_folder PAYLOAD, "/payload", type: "rsync", create: true

  %w[libvirt virtualbox].each do |name|
    config.vm.provider name do |provider|
      provider.cpus = 2
      provider.memory = 2048
    end
  end

  Dir[File.join(__dir__, "integration/matrix/boxes/*.toml")].sort.each do |file|
    name = File.basename(file, ".toml")
    config.vm.define name do |machine|
      machine.vm.box = File.read(file)[/^box *= *"(.+)"$/, 1]
      machine.vm.provision "test", type: "shell", inline: "/payload/judge /payload/#{name}.toml"
    end
  end
end
