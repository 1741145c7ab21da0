sed -i '1i import os' poller.py
sed -i 's/^TIMEOUT = 10/TIMEOUT = float(os.environ.get("OPS7_POLLER_TIMEOUT", 10))/' poller.py
