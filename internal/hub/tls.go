package hub

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// serverName is in every hub's certificate. Hosts know a hub by its authority, whatever its address.
const serverName = "oats-hub"

// handshake is how long TLS and the check of a credential may each take.
const handshake = 10 * time.Second

func clientTLS(authority string) *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(authority)) // Without one, no hub is recognised.
	return &tls.Config{RootCAs: roots, ServerName: serverName, MinVersion: tls.VersionTLS13}
}

// certificate is a certificate and its key, in PEM.
type certificate struct {
	Cert string `json:"cert"`
	Key  string `json:"key"`
}

func (c certificate) pair() (tls.Certificate, error) {
	return tls.X509KeyPair([]byte(c.Cert), []byte(c.Key))
}

func newAuthority() (certificate, error) {
	return issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: serverName + " authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
}

// forNodes issues what the hub's nodes show to hosts and to each other.
func (c certificate) forNodes(addresses []string) (certificate, error) {
	authority, err := c.pair()
	if err != nil {
		return certificate{}, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: serverName}, DNSNames: []string{serverName}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, address := range addresses {
		host, _, _ := net.SplitHostPort(address) // They were checked.
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return issue(template, &authority)
}

// issue signs with the new key itself if there is no authority.
func issue(template *x509.Certificate, authority *tls.Certificate) (certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return certificate{}, err
	}
	template.NotBefore, template.NotAfter = time.Now().AddDate(0, 0, -1), time.Now().AddDate(30, 0, 0)
	if authority == nil {
		authority = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, authority.Leaf, key.Public(), authority.PrivateKey)
	if err != nil {
		return certificate{}, err
	}
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return certificate{encode("CERTIFICATE", cert), encode("PRIVATE KEY", secret)}, err
}
