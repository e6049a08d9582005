package inspector

import (
	"net/http"

	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// login is what a person needs before they have a token, and then the token.
type login struct {
	URL   string `json:"url,omitzero"` // of the OIDC issuer's page, if there is an issuer
	Token string `json:"token,omitzero"`
}

func (in *inspector) login(*http.Request) (login, error) {
	if issuer := in.Engine.Issuer(); issuer != nil {
		return login{URL: issuer.LoginURL()}, nil
	}
	return login{}, nil
}

// finishLogin redeems the page's authorization code, so that the page calls no other host.
func (in *inspector) finishLogin(r *http.Request) (login, error) {
	issuer := in.Engine.Issuer()
	if issuer == nil {
		return login{}, refusal.WrongCall("this server has no OIDC issuer")
	}
	var body struct {
		Code     string `json:"code"`
		Verifier string `json:"verifier"`
		Redirect string `json:"redirect"`
	}
	if err := readBody(r, &body); err != nil {
		return login{}, err
	}
	token, err := issuer.Exchange(r.Context(), body.Code, body.Verifier, body.Redirect)
	return login{Token: token}, err
}
