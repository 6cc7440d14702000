package event

// AppendValueJSON adds a value that is not absent, as an event's JSON spells it.
func AppendValueJSON(dst []byte, kind Kind, v Value) []byte { return appendJSONValue(dst, kind, v) }
