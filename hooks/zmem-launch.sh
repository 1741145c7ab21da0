# sh zmem-launch.sh VERB HOST: run a bare plugin's hook with Node, or where there is none, with Python.
# It always exits 0: on some events another code would discard the user's prompt.
hooks=${0%[/\\]*}
node "$hooks/zmem-launch.js" "$@" 2>/dev/null ||
  python3 -S "$hooks/../store.py" hook "$@" ||
  python -S "$hooks/../store.py" hook "$@" ||
  py -3 -S "$hooks/../store.py" hook "$@" ||
  exit 0
