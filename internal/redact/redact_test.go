package redact

import (
	"encoding/json"
	"net/url"
	"testing"
)

func TestText(t *testing.T) {
	var secrets Secrets
	secrets.Add("hunter2/x")
	secrets.Add("no")
	secrets.Add("-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQ\n-----END KEY-----\n")
	secrets.AddHeader("authorization", "Bearer abc.def.ghi")
	secrets.AddHeader("content-type", "application/json")
	secrets.AddURL(&url.URL{RawQuery: "api_key=from-query&page=first"})
	secrets.AddObject(map[string]any{"kind": "Secret", "data": map[string]any{"a": "ZnJvbS1kYXRh"}, "stringData": map[string]any{"b": "from-string"}})
	secrets.AddObject(map[string]any{"kind": "ConfigMap", "data": map[string]any{"a": "public"}})
	for text, want := range map[string]string{
		"hunter2/x aHVudGVyMi94 hunter2%2Fx":          "[redacted] [redacted] [redacted]",
		"12:00 MIIEvQIBADANBgkqhkiG9w0BAQ":            "12:00 [redacted]",
		"bad token abc.def.ghi":                       "bad token [redacted]",
		"from-query from-data from-string":            "[redacted] [redacted] [redacted]",
		"postgres://app:never-seen@db/x":              "postgres://app:[redacted]@db/x",
		"no Bearer application/json first public a:b": "no Bearer application/json first public a:b",
	} {
		if got := secrets.Text(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
	if got := secrets.Excerpt("the token is abc.def.g"); got != "the token is [redacted]" {
		t.Errorf("a secret that was cut short became %q", got)
	}
}

func TestValues(t *testing.T) {
	const given = `{"a":"copy of p4ssw0rd","auth":{"enabled":true,"existingSecret":"mine","password":"p4ssw0rd"},"apiKey":12345678,` +
		`"env":[{"name":"DB_PASSWORD","value":"in-env"},{"name":"MODE","value":"fast"}],"image":{"tag":"1.2"},"secrets":{"stripe":"sk_live"},"tolerations":[{"key":"gpu","operator":"Exists"}],"z":[{"key":"private"},"--db-password=in-flag","jdbc:x?user=app;password=in-url","mode: fast token: in-file","pg://u:a@b@host/x"]}`
	const want = `{"a":"copy of [redacted]","apiKey":"[redacted]","auth":{"enabled":true,"existingSecret":"mine","password":"[redacted]"},` +
		`"env":[{"name":"DB_PASSWORD","value":"[redacted]"},{"name":"MODE","value":"fast"}],"image":{"tag":"1.2"},"secrets":{"stripe":"[redacted]"},"tolerations":[{"key":"gpu","operator":"Exists"}],"z":[{"key":"[redacted]"},"--db-password=[redacted]","jdbc:x?user=app;password=[redacted]","mode: fast token: [redacted]","pg://u:[redacted]@host/x"]}`
	var values map[string]any
	if err := json.Unmarshal([]byte(given), &values); err != nil {
		t.Fatal(err)
	}
	var secrets Secrets
	if got, err := json.Marshal(secrets.Values(values)); err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
	if got := secrets.Text("12345678 in-env"); got != "[redacted] [redacted]" || values["apiKey"] != 12345678.0 {
		t.Errorf("later text became %q, and the values %v", got, values)
	}
}
