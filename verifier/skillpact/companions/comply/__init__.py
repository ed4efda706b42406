"""Whether an agent followed an instruction file, judged from its traces with no model."""
