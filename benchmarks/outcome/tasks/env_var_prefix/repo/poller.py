from urllib.request import urlopen

URL = "https://gauges.example.test/latest"
TIMEOUT = 10


def fetch():
    with urlopen(URL, timeout=TIMEOUT) as response:
        return response.read()
