package redact

import "encoding/base64"

// AddObject makes the data of a Kubernetes Secret secret. It ignores any other object.
func (s *Secrets) AddObject(object map[string]any) {
	if object["kind"] != "Secret" {
		return
	}
	encoded, _ := object["data"].(map[string]any)
	for _, value := range encoded {
		text, _ := value.(string)
		if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
			text = string(decoded)
		}
		s.Add(text)
	}
	plain, _ := object["stringData"].(map[string]any)
	for _, value := range plain {
		text, _ := value.(string)
		s.Add(text)
	}
}
