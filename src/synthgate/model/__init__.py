"""The central ideas as types: claim, measure, trial, finding and evidence. No I/O."""
