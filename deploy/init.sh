#!/usr/bin/env bash
# Makes the passwords and certificates for compose.yaml. HOST is the name that people and workers use.
set -euo pipefail

host=${1:?Usage: init.sh HOST [FOLDER]}
folder=${2:-$(dirname "$0")/secrets}
if [[ ! $host =~ ^[A-Za-z0-9.-]+$ ]]; then
  echo "Give a host's name or IPv4 address alone, such as crossfix.example.org." >&2
  exit 2
fi
if [[ -e $folder ]]; then
  echo "$folder exists. Its passwords may be in use, so nothing was changed." >&2
  exit 2
fi
# The folder keeps others out. Its files are readable, since each container has a user of its own.
umask 022
mkdir -m 700 "$folder"
cd "$folder"

secret() { openssl rand -hex 32; }
hashed() { printf %s "$1" | openssl dgst -sha256 -r | cut -d' ' -f1; }
certificate() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "$@" 2>openssl.log ||
    { cat openssl.log >&2 && exit 1; }
  rm openssl.log
}

kind=DNS
[[ $host =~ ^[0-9.]+$ ]] && kind=IP
certificate -days 3650 -subj "/CN=Crossfix authority" -keyout ca.key -out ca.crt \
  -addext keyUsage=critical,keyCertSign
# Apple's systems take no certificate that lasts longer.
certificate -days 825 -subj "/CN=Crossfix" -keyout server.key -out server.crt \
  -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=serverAuth \
  -addext "subjectAltName=$kind:$host,DNS:redis"
chmod 644 server.key

server_password=$(secret)
worker_password=$(secret)
admin_password=$(secret)
allowed="~crossfix:* resetchannels -@all +hello +ping +select +multi +exec"
allowed+=" +exists +llen +sadd +smembers"
cat >users.acl <<END
user default off
user admin on #$(hashed "$admin_password") ~* &* +@all
user server on #$(hashed "$server_password") $allowed +lpush
user worker on #$(hashed "$worker_password") $allowed +brpop +lpush +rpush
END

cat >compose.env <<END
CROSSFIX_HOST=$host
CROSSFIX_TLS=/run/secrets/server.crt /run/secrets/server.key
CROSSFIX_METRICS_TOKEN=$(secret)
POSTGRES_PASSWORD=$(secret)
REDIS_SERVER_PASSWORD=$server_password
END

echo "REDIS_ADMIN_PASSWORD=$admin_password" >admin.env

cat >worker.env <<END
CROSSFIX_SERVER=https://$host
CELERY_BROKER_URL=rediss://worker:$worker_password@$host:6380/0
CROSSFIX_CA_FILE=/etc/crossfix/ca.crt
CROSSFIX_WORKER_TOKEN=
END
echo "Wrote $folder. Each worker needs worker.env, with a token filled in, and ca.crt."
