#!/bin/bash
# A host's whole life, run by systemd in a container that has only loopback.
set -euxo pipefail
cd /srv
eventually() {
  for _ in {1..300}; do "$@" && return; sleep 0.2; done
  journalctl --no-pager -u rollcalld | tail -30
  return 1
}
refuses() { if "$@"; then return 1; fi; }
property() { systemctl show --value -p "$1" rollcalld; }
ready() { systemctl -q is-active rollcalld && curl -fsS -o /dev/null 127.0.0.1:19470/readyz; }
replaced() { [[ $(property MainPID) != "$1" ]] && ready; }
fed() { [[ $(property WatchdogTimestampMonotonic) -gt $1 ]]; }
handled() { curl -fsS 127.0.0.1:19470/metrics | grep 'handler_runs_total{outcome="succeeded"} 1' >/dev/null; }
sum() { sha256sum "$1" | cut -d ' ' -f 1; }
sandbox=http://127.0.0.1:19471
# It passes only if it reaches the daemon as it is written here.
# shellcheck disable=SC2016
check='x="a  b"; test "${x}" = '\''a  b'\'
user_data() {
  ./rollcall user-data --package "http://127.0.0.1:8000/$1" --sha256 "$2" --codedeploy-application shop \
    --codedeploy-group web --codedeploy-agent-check "$check" --drain-ecs-agent-url $sandbox >boot.sh
  sh boot.sh
}

deb=$(echo rollcall_1.0.0_*.deb) tarball=$(echo rollcall_1.0.0_*.tar.gz)
tar -xzf "$tarball" rollcall
./serve &
./rollcall sandbox &
eventually curl -s -o /dev/null $sandbox
eventually curl -s -o /dev/null 127.0.0.1:8000
mkdir -p /etc/rollcall
printf '%s\n' AWS_ENDPOINT_URL=$sandbox AWS_EC2_METADATA_SERVICE_ENDPOINT=http://127.0.0.1:8000 \
  AWS_{ACCESS_KEY_ID,SECRET_ACCESS_KEY}=sandbox >/etc/rollcall/rollcalld.env

: A wrong checksum installs nothing
refuses user_data "$deb" "$(sum serve)" 2>said
grep 'nothing was installed' said
test ! -e /usr/bin/rollcalld
test ! -e /etc/rollcall/rollcalld.hcl

: Install, twice
user_data "$deb" "$(sum "$deb")"
eventually ready
pid=$(property MainPID)
user_data "$deb" "$(sum "$deb")"
eventually replaced "$pid"
systemctl is-enabled rollcalld
pid=$(property MainPID)
test "$(stat -c %U "/proc/$pid")" = rollcall

: Come back after a kill
kill -9 "$pid"
eventually replaced "$pid"

: Feed the watchdog
mkdir -p /run/systemd/system/rollcalld.service.d
printf '[Service]\nWatchdogSec=8\n' >/run/systemd/system/rollcalld.service.d/short.conf
systemctl daemon-reload
systemctl restart rollcalld
pid=$(property MainPID)
eventually fed "$(property WatchdogTimestampMonotonic)"
test "$(property MainPID)" = "$pid"

: A handler stops another service on a notice, and starts it when that has gone
printf '[Service]\nExecStart=/bin/sleep infinity\nExecStop=/bin/sleep 2\n' >/etc/systemd/system/shop.service
cp handler/rollcall-drain@.* /etc/systemd/system/
install handler/stop-service.sh '/usr/local/bin/on notice'
echo 'ROLLCALL_DRAIN_HANDLER="/usr/local/bin/on notice"' >>/etc/rollcall/rollcalld.env
systemctl daemon-reload
systemctl enable --now rollcall-drain@shop.path
systemctl restart shop rollcalld
eventually ready
refuses runuser -u rollcall -- systemctl --no-ask-password stop shop
date -u -d '+2 min' '+{"action": "stop", "time": "%FT%TZ"}' >spot.new
mv spot.new spot
eventually handled
test "$(systemctl is-active shop)" = inactive
rm spot
eventually systemctl -q is-active shop
eventually ready
systemctl disable --now rollcall-drain@shop.path
rm /etc/systemd/system/rollcall-drain@.*

: A restart in mid-handler runs it again, though it exits 0 on SIGTERM
cat >'/usr/local/bin/on notice' <<'END'
#!/bin/sh
[ "$1" != rollcall:NOTICE_CANCELLED ] || exit 0
trap 'exit 0' TERM
echo started >>/var/lib/rollcall/runs
sleep 100 &
wait
END
runs() { [[ $(wc -l </var/lib/rollcall/runs) == "$1" ]]; }
date -u -d '+5 min' '+{"action": "stop", "time": "%FT%TZ"}' >spot.new
mv spot.new spot
for run in {1..20}; do
  eventually runs "$run"
  systemctl restart rollcalld
done
eventually runs 21
rm spot
eventually ready
pid=$(property MainPID)

: Upgrade
settings=$(sum /etc/rollcall/rollcalld.hcl)
touch /var/lib/rollcall/kept
dpkg --install rollcall_1.0.1_*.deb
eventually replaced "$pid"
test "$("/proc/$(property MainPID)/exe" --version)" = "rollcalld 1.0.1"
test "$(sum /etc/rollcall/rollcalld.hcl)" = "$settings"
test -e /var/lib/rollcall/kept

: The installed CLI plays every demo, with no checkout and no network
stories=$(rollcall demo --help | sed -n '/^Stories/,/^$/s/^  \([a-z]*\) .*/\1/p')
test "$(wc -w <<<"$stories")" -ge 10
for story in $stories; do (cd / && /usr/bin/rollcall demo "$story"); done

: Remove and purge
dpkg --remove rollcall
refuses systemctl is-active rollcalld
test -z "$(find /etc/systemd /usr/lib/systemd /usr/bin -name 'rollcall*')"
test -e /var/lib/rollcall/kept
dpkg --purge rollcall
test ! -e /var/lib/rollcall
test ! -e /etc/rollcall/rollcalld.hcl

: The tarball
user_data "$tarball" "$(sum "$tarball")"
eventually ready
rollcalld service uninstall
refuses rollcalld service status

: An awkward path
odd="/opt/a b/%h \$x \${y}"
mkdir -p "$odd"
mv /usr/local/bin/rollcalld "$odd"
"$odd/rollcalld" service install
"$odd/rollcalld" service start
eventually ready
"$odd/rollcalld" service status
"$odd/rollcalld" service stop
refuses "$odd/rollcalld" service status
"$odd/rollcalld" service uninstall
touch passed
