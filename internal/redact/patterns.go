package redact

import (
	"math"
	"regexp"
	"strings"
	"sync"

	ahocorasick "github.com/BobuSumisu/aho-corasick"
	"github.com/spf13/viper"
	gitleaks "github.com/zricethezav/gitleaks/v8/config"
)

// protocolRules are the places that a protocol or a command line keeps for a credential. Gitleaks has no rule for
// them, or asks for more length and entropy than a test's password has.
var protocolRules = []gitleaks.Rule{
	{Keywords: []string{"://"}, Regex: regexp.MustCompile(`://(?:[^/\s:@"']*:([^/\s]+)|([^/\s:@"']+))@`)},
	{Keywords: []string{"@tcp(", "@unix("}, Regex: regexp.MustCompile(`\w:(\S+)@(?:tcp|unix)\(`)},
	{Keywords: []string{"authorization"}, Regex: regexp.MustCompile(
		`(?i)authorization[\\"']*[:=] *\[?[\\"']*(?:bearer|basic|token) +([\w.~+/=-]+)`)},
	// This is a key that was cut off before the end that Gitleaks looks for.
	{Keywords: []string{"private key-----"}, Regex: regexp.MustCompile(`BEGIN[ A-Z]*PRIVATE KEY-----([^-]{16,})`)},
	{Keywords: []string{"passw", "passphrase", "pwd", "secret", "token", "key"}, Regex: regexp.MustCompile(
		`(?i)(?:--[\w-]*(?:` + credentialWords + `) +|(?:` + credentialWords + `)(?:\\?["'] *[:=] *|=))` +
			`(?:\\?"([^"\\]+)|'([^']+)|([^-\s"'\\&;,$\[{(][^\s"\\&;,\])}]*))`)},
}

const credentialWords = `password|passwd|passphrase|pwd|secret|token|api[-_]?key`

// ruleSet runs a rule only on text that has one of its keywords, as Gitleaks does.
type ruleSet struct {
	keywords  *ahocorasick.Trie
	byKeyword map[string][]*gitleaks.Rule
}

// Gitleaks' rules begin with this to report the name before a secret. It makes them many times slower.
const namePrefix = `[\w.-]{0,50}?`

var rules = sync.OnceValue(func() ruleSet {
	set := ruleSet{byKeyword: map[string][]*gitleaks.Rule{}}
	builder := ahocorasick.NewTrieBuilder()
	for _, rule := range append(gitleaksRules(), protocolRules...) {
		// A rule with a path is for one kind of file.
		if rule.Regex == nil || rule.Path != nil {
			continue
		}
		for _, keyword := range rule.Keywords {
			if set.byKeyword[keyword] == nil {
				builder.AddString(keyword)
			}
			set.byKeyword[keyword] = append(set.byKeyword[keyword], &rule)
		}
	}
	set.keywords = builder.Build()
	return set
})

// gitleaksRules panics only if the rules that Gitleaks embeds do not load, which any test would show.
func gitleaksRules() []gitleaks.Rule {
	reader := viper.New()
	reader.SetConfigType("toml")
	text := strings.ReplaceAll(gitleaks.DefaultConfig, namePrefix, "")
	if err := reader.ReadConfig(strings.NewReader(text)); err != nil {
		panic(err)
	}
	var written gitleaks.ViperConfig
	if err := reader.Unmarshal(&written); err != nil {
		panic(err)
	}
	config, err := written.Translate()
	if err != nil {
		panic(err)
	}
	return config.GetOrderedRules()
}

// findPatterns returns the places of what looks like a credential.
func findPatterns(text string) (spans []span) {
	set := rules()
	tried := map[*gitleaks.Rule]bool{}
	for _, keyword := range set.keywords.MatchString(strings.ToLower(text)) {
		for _, rule := range set.byKeyword[keyword.MatchString()] {
			if !tried[rule] {
				tried[rule] = true
				spans = append(spans, findByRule(rule, text)...)
			}
		}
	}
	return spans
}

func findByRule(rule *gitleaks.Rule, text string) (spans []span) {
	for _, match := range rule.Regex.FindAllStringSubmatchIndex(text, -1) {
		found := secretOf(match, rule.SecretGroup)
		secret := text[found.start:found.end]
		if !IsHarmless(secret) && entropy(secret) >= rule.Entropy && !isAllowed(rule, secret, text[match[0]:match[1]]) {
			spans = append(spans, found)
		}
	}
	return spans
}

// secretOf chooses as Gitleaks does: the group that the rule names, or the first that matched, or the whole match.
func secretOf(match []int, group int) span {
	for i := max(group, 1); 2*i < len(match); i++ {
		if match[2*i] < match[2*i+1] {
			return span{match[2*i], match[2*i+1]}
		}
	}
	return span{match[0], match[1]}
}

// isAllowed applies a rule's lists of false alarms, but for those that need the path of a file.
func isAllowed(rule *gitleaks.Rule, secret, match string) bool {
	for _, list := range rule.Allowlists {
		target := match
		if list.RegexTarget == "" || list.RegexTarget == "secret" {
			target = secret
		}
		hasStopWord, _ := list.ContainsStopWord(secret)
		if len(list.Paths) == 0 && (hasStopWord || list.RegexAllowed(target)) {
			return true
		}
	}
	return false
}

// entropy is Shannon's, in bits for each byte.
func entropy(text string) (bits float64) {
	var counts [256]int
	for i := range len(text) {
		counts[text[i]]++
	}
	for _, count := range counts {
		if share := float64(count) / float64(len(text)); count > 0 {
			bits -= share * math.Log2(share)
		}
	}
	return bits
}
