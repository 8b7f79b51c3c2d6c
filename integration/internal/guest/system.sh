# Sets up a guest as a distribution would. Its first process reads this, under busybox.
set -eu
export PATH=/usr/bin HOME=/root

/usr/bin/busybox --install -s /usr/bin
ln -s usr/bin /bin
ln -s usr/lib /lib
# The disk was made by whoever ran make.
chown -R 0:0 /etc /usr /payload
mkdir -p /dev /proc /sys /run /root /srv /var
mkdir -m 1777 /tmp /var/tmp
echo root:x:0:0::/root:/bin/sh >/etc/passwd
echo root:x:0: >/etc/group
echo 127.0.0.1 localhost >/etc/hosts
(umask 077 && echo 'root:*:::::::' >/etc/shadow)

# As systemd mounts them: a user namespace cannot clear these flags, and sees later mounts arrive.
mount -t proc -o nosuid,nodev,noexec proc /proc
mount -t sysfs -o nosuid,nodev,noexec sysfs /sys
mount -t cgroup2 -o nosuid,nodev,noexec,nsdelegate cgroup2 /sys/fs/cgroup
mount -t securityfs -o nosuid,nodev,noexec securityfs /sys/kernel/security
mount -t tmpfs -o nosuid,nodev,mode=755 tmpfs /run
mount -t devtmpfs -o nosuid devtmpfs /dev
mkdir /dev/pts /dev/shm
mount -t devpts -o nosuid,noexec,gid=5,mode=620,ptmxmode=000 devpts /dev/pts
mount -t tmpfs -o nosuid,nodev tmpfs /dev/shm
mount --make-rshared /
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr

# A real host loads these when they are first asked for.
load_modules() {
	for module; do
		insmod "$(find "/lib/modules/$(uname -r)" -name "$module.ko*")"
	done
}
load_modules inet_diag tcp_diag

# usage: run_and_stop PORT COMMAND...
run_and_stop() {
	port=/dev/$1
	shift
	"$@" </dev/null 2>&1 | cat >"$port"
	# Setting the line's speed waits for its output to drain.
	stty -F "$port" 115200
	reboot -f
}
