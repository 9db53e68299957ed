"""The fork server's script. In a fork, its namespace and frame become those of the requested program."""

import sys

import kernelpad_hooks

# The fork server must run nothing of the job, so the task's folder is off the path until a fork needs it.
kernelpad_hooks.START_PATH[:] = sys.path[1:]
sys.path[:] = [entry for entry in sys.path if entry != kernelpad_hooks.TASK_FOLDER]

__import__("kernelpad_fork_server").main()
