"""What the command line shows in its help, which must not wait for the modules that use it."""

DEFAULT_MEMORY = "32MiB"
DEFAULT_MOUNT_OPTIONS = "discard"
DEFAULT_TRIALS = 32
PERSONALITIES = ("fileserver", "varmail", "oltp", "webserver", "videoserver")
