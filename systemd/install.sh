#!/bin/sh
# Installs the robotd service, without starting it. `sudo robotd install` runs this.
# Usage: install.sh PYTHON, the interpreter that has robotd. With DESTDIR set, it only copies files.
set -eu

here=$(dirname "$0")
python=${1:-$here/../.venv/bin/python}
etc=${DESTDIR:-}/etc
if [ -z "${DESTDIR:-}" ] && [ "$(id -u)" != 0 ]; then
    echo "robotd: installing the service needs root. Run: sudo $python -m robotd_tools install" >&2
    exit 1
fi

# The service sees no home folder, so it is shown just the folders that robotd runs from.
dropin=$("$python" -I - <<'PYTHON'
import shutil, sys, sysconfig
from pathlib import Path
import robotd, robotd_sim, robotd_tools

scripts = sysconfig.get_path("scripts")
if not shutil.which("robotd", path=scripts):
    sys.exit(f"robotd: there is no robotd in {scripts}. Install it in a virtual environment.")
packages = (Path(package.__file__).parent for package in (robotd, robotd_sim, robotd_tools))
print(f'[Service]\nEnvironment="PATH={scripts}:/usr/bin:/bin"'.replace("%", "%%"))
for folder in dict.fromkeys([sys.base_prefix, sys.prefix, *map(str, packages)]):
    if not folder.startswith("/usr"):
        print(f'BindReadOnlyPaths="{folder}"'.replace("%", "%%"))
PYTHON
)

umask 022
install -D -m 644 "$here/robotd.service" "$etc/systemd/system/robotd.service"
mkdir -p "$etc/systemd/system/robotd.service.d"
printf '%s\n' "$dropin" > "$etc/systemd/system/robotd.service.d/python.conf"
# These two are the user's to edit.
[ -e "$etc/udev/rules.d/70-robotd.rules" ] ||
    install -D -m 644 "$here/70-robotd.rules" "$etc/udev/rules.d/70-robotd.rules"
[ -e "$etc/robotd/robotd.toml" ] || install -D -m 644 "$here/robotd.toml" "$etc/robotd/robotd.toml"
[ -z "${DESTDIR:-}" ] || exit 0

id robotd > /dev/null 2>&1 ||
    useradd --system --user-group --home-dir /var/lib/robotd --shell /usr/sbin/nologin robotd
# New keys take this folder's group, so that the service can read them.
install -d -m 2750 -g robotd /etc/robotd/keys
if [ -n "${SUDO_USER:-}" ]; then
    usermod -aG robotd "$SUDO_USER"
    echo "$SUDO_USER may use \`robotd ctl\` and \`robotd monitor\` after logging in again."
fi
systemctl daemon-reload
{ udevadm control --reload && udevadm trigger --subsystem-match=tty; } 2> /dev/null ||
    echo "udev is not running, so there is no /dev/robot: set the port in the settings file."
echo "Installed. Check /etc/robotd/robotd.toml and put the robot on the floor. This sets it moving:"
echo "    sudo systemctl enable --now robotd"
