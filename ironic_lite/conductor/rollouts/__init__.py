"""Carrying rollouts out.

One conductor has the job. `admission` gives slots to waiting nodes, and `turns` takes each node through its stages.
`start` runs on the node's own conductor, and stores the node's run and the turn's note of it in one commit.
"""
