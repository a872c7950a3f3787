"""Why a trial failed, and when the sandbox and not the skill is to blame."""
