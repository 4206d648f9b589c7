image: {tag: pinned}
prometheus: {url: "https://prometheus.example.com", secretName: prometheus, tokenKey: token}
agent: {enabled: false}
