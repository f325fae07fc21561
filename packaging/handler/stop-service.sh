#!/bin/sh
# A drain handler that stops one service, through rollcall-drain@.path, and starts it again if the notice goes away.
set -eu
service=shop
wanted="/var/lib/rollcall/$service.drain"

if [ "$1" = rollcall:NOTICE_CANCELLED ]; then
  rm -f "$wanted"
  exit
fi
echo "$1" >"$wanted"
until systemctl show -p ActiveState "$service.service" | grep -Eq '=(inactive|failed)$'; do
  sleep 1
done
echo "$service has stopped"
