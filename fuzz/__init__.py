"""The differential fuzzer: plan, scenario, servers, observation, comparison, finding."""
