from cgi import *  # noqa: F403
