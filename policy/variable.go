package policy

// UnpassedVariable is the decision on a variable that no rule hands in.
func UnpassedVariable(name string) Decision {
	return Decision{
		Action: Deny, Rule: "no rule passes it in, and any variable may hold a secret",
		Remedy: "to allow it: env.pass = [" + tomlString(name) + "], or start the run with `--allow-env " + name + "`",
	}
}

// CheckVariableName fails for a text that cannot name a variable. Its error never repeats a value.
func CheckVariableName(name string) error {
	_, err := Permit{Operation: OpEnv, Target: name}.Clean()
	if err == nil {
		err = checkVariable(name)
	}
	return err
}
