"""YAML and --set, turned into one frozen, validated Config."""
