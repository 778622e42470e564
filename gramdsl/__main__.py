from gramdsl.cli import start

start()
