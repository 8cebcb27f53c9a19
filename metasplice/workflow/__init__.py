"""An experiment as tasks: the plan, the stages that both runners call, and the local runner."""
