package pmiserver

import (
	"errors"
	"fmt"
	"strings"
)

// request holds the fields of a line such as "cmd=get kvsname=K key=A", by name.
type request map[string]string

// parseRequest reads one line, given without its newline. Spaces separate
// fields, so a value cannot hold one. The message of an abort is the exception:
// it runs to the end of the line.
func parseRequest(line string) (request, error) {
	req := request{}
	if head, message, ok := strings.Cut(line, " message="); ok {
		line, req["message"] = head, message
	}
	for field := range strings.SplitSeq(line, " ") {
		if field == "" {
			continue
		}
		name, value, ok := strings.Cut(field, "=")
		if !ok || name == "" {
			return nil, fmt.Errorf("field %q is not name=value", field)
		}
		if _, repeated := req[name]; repeated {
			return nil, fmt.Errorf("field %q is repeated", name)
		}
		req[name] = value
	}
	if req["cmd"] == "" {
		return nil, errors.New("no cmd field")
	}
	return req, nil
}

// refusal is a reply of that kind that reports an error.
func refusal(kind, format string, args ...any) string {
	return "cmd=" + kind + " rc=1 msg=" + strings.Join(strings.Fields(fmt.Sprintf(format, args...)), "_")
}
