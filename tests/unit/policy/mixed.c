/* Settings files with their secrets left out, and put back. */
#include "policy/mixed.h"
#include "unit.h"

#include <string.h>

#define RANDOM "0a1b2c3d4e5f6a7b8c9d0e"

static void assert_shown(const char *text, const char *shown)
{
    AUTO_BUF struct buf out = { 0 };
    bool had_secret = mixed_blank(text, &out);
    assert_string_equal(buf_str(&out), shown);
    assert_int_equal(had_secret, strcmp(text, shown) != 0);
}

static void assert_kept(const char *text)
{
    assert_shown(text, text);
}

TEST(the_value_of_a_telling_name_goes_in_every_syntax)
{
    assert_shown("//r.test/:_authToken=abc\r\nfund=no\r\n", "//r.test/:_authToken=\r\nfund=no\r\n");
    assert_shown("npmAuthToken: abc\n", "npmAuthToken: \n");
    assert_shown("token = 'a b'\nname = 'c'\n", "token = ''\nname = 'c'\n");
    assert_shown("{\"auth\":\n \"a\\\"b\", \"n\": 1}", "{\"auth\":\n \"\", \"n\": 1}");
    assert_shown("<id>a</id><password>b</password>", "<id>a</id><password></password>");
    assert_shown("<add key=\"Password\" value=\"b\"/>", "<add key=\"Password\" value=\"\"/>");
}

TEST(a_secret_of_several_lines_leaves_as_many)
{
    assert_shown("password = \"\"\"a\nb\"\"\"\nx = 1\n", "password = \"\"\"\n\"\"\"\nx = 1\n");
}

TEST(a_value_that_goes_on_below_goes_too)
{
    assert_shown("password=a\\\r\n  b\r\nx=1\r\n", "password=\n\r\nx=1\r\n");
    assert_shown("a:\n  token: >-\n    b=\n  x: 1\n", "a:\n  token: \n\n  x: 1\n");
    assert_shown("token:\r\n  b\r\nx: 1\r\n", "token:\n\r\nx: 1\r\n");
    assert_kept("token:\n  next:\n    x: 1\n");
}

TEST(each_tools_own_spelling_is_known)
{
    assert_shown("mavenPass=a\n", "mavenPass=\n");
    assert_shown("<add key='Password'\n value = 'b'/>", "<add key='Password'\n value = ''/>");
    assert_shown("<apikeys><add key=\"u\" value=\"b\"/></apikeys>", "<apikeys></apikeys>");
    assert_shown("BUNDLE_GEMS__ACME__DE: \"u:p\"\n", "BUNDLE_GEMS__ACME__DE: \"\"\n");
    assert_shown("BUNDLE_GEM__FURY__IO: t\n", "BUNDLE_GEM__FURY__IO: \n");
    assert_shown("BUNDLE_HTTPS://A__TEST/ME/: \"t\"\n", "BUNDLE_HTTPS://A__TEST/ME/: \"\"\n");
    assert_shown("- https://a.test/t/ab-1a2b3c4d-5e6f-7a8b-9c0d/x", "- https://a.test/t//x");
    assert_shown("[\"--api-key\",\n \"a\", \"b\"]", "[\"--api-key\",\n \"\", \"b\"]");
    assert_shown("[\"Authorization: Bearer a\"]", "[\"Authorization: Bearer \"]");
    assert_kept("BUNDLE_BUILD__PG: \"--a\"\nBUNDLE_GEM__TEST: rspec\naskPass = /bin/ask\n");
    assert_kept("[\"Bash(gh auth token:*)\"]");
}

TEST(a_secret_under_another_name_is_known_by_its_look)
{
    assert_shown("gpr.key=0a1b2c3d4e5f6a7b8c9d0e\n", "gpr.key=\n");
    assert_shown("gh=ghp_aaaaaaaaaaaaaaaaaaaa\n", "gh=\n");
    assert_shown("k=-----BEGIN PGP PRIVATE KEY BLOCK-----\\n\\\nabc\\n-----END", "k=\n-----END");
    assert_kept("sonar.projectKey=org.example:my-service-v2\nsslKey = ~/a1b2c3d4e5f6a7b8c9.pem\n");
    assert_kept("signingkey = 0A1B2C3D4E5F6A7B8C9D0E\n[branch \"sk-12-fix-the-3d-view-in-v2\"]\n");
    assert_kept("ca=\"-----BEGIN CERTIFICATE-----\\nabc\"\n");
}

TEST(a_secret_is_found_wherever_its_name_says_so)
{
    assert_shown("password2=a\nrepo_password_prod=b\nnexusPw=c\n",
                 "password2=\nrepo_password_prod=\nnexusPw=\n");
    assert_shown("{\"AWS_BEARER_TOKEN_BEDROCK\": \"" RANDOM "\"}",
                 "{\"AWS_BEARER_TOKEN_BEDROCK\": \"\"}");
    assert_shown("\"//r.test/:_authToken\" " RANDOM "\n", "\"//r.test/:_authToken\" \n");
    assert_shown("\"{\\\"Authorization\\\": \\\"Bearer " RANDOM "\\\"}\"",
                 "\"{\\\"Authorization\\\": \\\"Bearer \\\"}\"");
    assert_shown("[\"--key\",\n \"" RANDOM "\"]", "[\"--key\",\n \"\"]");
    assert_shown("signingKey=" RANDOM RANDOM RANDOM RANDOM "\n", "signingKey=\n");
    assert_shown("# npm_" RANDOM "\n", "# \n");
    assert_shown("proxy = me:pw@p.test:3128\n", "proxy = p.test:3128\n");
    assert_kept("password_file = /a\nmax_tokens = 100\n# put the token here\nproxy = p.test:1\n");
}

TEST(the_markup_around_a_secret_stays)
{
    assert_shown("<gpg.passphrase>a</gpg.passphrase>\n<id>b</id>",
                 "<gpg.passphrase></gpg.passphrase>\n<id>b</id>");
    assert_shown("<activation><value>dev</value></activation><value>a</value>",
                 "<activation><value>dev</value></activation><value></value>");
}

TEST(a_login_goes_from_a_url_and_a_users_name_stays)
{
    assert_shown("url = https://me:p@ss@h.test/a@b\n", "url = https://h.test/a@b\n");
    assert_shown("url = https://0123456789abcdefghij@h.test\n", "url = https://h.test\n");
    assert_kept("url = ssh://git@h.test/a\n");
    assert_kept("url = git@compass:a\nfetch = +refs/heads/fix-token:refs/remotes/o/fix-token\n");
}

TEST(a_short_token_goes_from_a_urls_login_or_path)
{
    assert_shown("https://aB3xKp9QzLm2@h.test\n", "https://h.test\n");
    assert_shown("https://a.test/t/ab-1a2b3c4d\n", "https://a.test/t/\n");
    assert_shown("https://pypi.fury.io/1aBcD-xYzKpqRs/me/", "https://pypi.fury.io//me/");
    assert_shown("https://dl.cloudsmith.io/abcdefghijklmnop/o/", "https://dl.cloudsmith.io//o/");
    assert_shown("https://h.test/F/a/auth/" RANDOM "/api", "https://h.test/F/a/auth//api");
    assert_kept(
        "https://user@bitbucket.org https://JohnMcDonald@h.test https://jane.doe1987@h.test");
    assert_kept("https://dl.cloudsmith.io/public/o/ https://pypi.fury.io/acme-corporation/");
    assert_kept("https://gist.test/" RANDOM "\n[branch \"auth/fix-v2-s3-ec2\"]\n");
}

TEST(a_name_may_follow_its_value)
{
    assert_shown("<add value=\"b\"\n key=\"Password\" />", "<add value=\"\"\n key=\"Password\" />");
    assert_kept("<add value=\"me\" key=\"Username\"/><add value='%FEED_PAT%' key='Password'/>");
}

TEST(an_option_needs_no_sign_before_its_value)
{
    assert_shown("password abc\r\n  --pass \"a b\"\n", "password \r\n  --pass \"\"\n");
    assert_shown("user = \"u:p\"\n-U u:p\n# proxy-user: u:p\n", "\n\n# \n");
    assert_shown("-x u:p@p.test\noauth2-bearer a\n", "-x p.test\noauth2-bearer \n");
    assert_shown("-H \"Authorization: Any a\"\nheader = \"Cookie: a=b; c=d\"\n", "\n\n");
    assert_shown("[\"Authorization: token a\"]", "[\"Authorization: token \"]");
    assert_kept("user = me\nuser-agent = a:b\n# password here\npassword\nx\ntoken is set below\n");
    assert_kept("-x http://p.test:1\nproxy = http://p.test:1\n\"user\": \"1:1\"\n");
}

TEST(a_reference_or_a_switch_is_no_secret)
{
    assert_kept("_authToken=${NPM_TOKEN}\n");
    assert_kept("url = https://me:${PASS}@h.test\n");
    assert_kept("npmAuthToken: \"${NPM_TOKEN:-}\"\ntoken = \"$npm_token\"\n");
    assert_kept("helper = \"!f() { echo password=$TOKEN; echo password=$(pass show a); }; f\"\n");
    assert_kept("<add key=\"ClearTextPassword\" value=\"%FEED_PAT%\"/>");
    assert_shown("npmAuthToken: \"${NPM_TOKEN:-a}\"\n", "npmAuthToken: \"${NPM_TOKEN:-}\"\n");
    assert_shown("password=$uperSecret\npassword=$A_1\n", "password=\npassword=\n");
    assert_kept("use_token = true\n");
    assert_shown("_authToken=${A}tail\n", "_authToken=\n");
    assert_shown("_authToken=${open\nx=}\n", "_authToken=\nx=}\n");
}

TEST(an_edit_keeps_the_secrets_of_the_lines_that_it_left_alone)
{
    const char *original = "[a]\ntoken = 1\n[b]\ntoken = 2\nurl = https://u:p@old.test\n";
    AUTO_BUF struct buf out = { 0 };
    mixed_restore(original, "[new]\n[a]\ntoken = \n[b]\ntoken = \nurl = https://new.test\n", &out);
    assert_string_equal(buf_str(&out),
                        "[new]\n[a]\ntoken = 1\n[b]\ntoken = 2\nurl = https://new.test\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_value_of_a_telling_name_goes_in_every_syntax),
        cmocka_unit_test(a_secret_of_several_lines_leaves_as_many),
        cmocka_unit_test(a_value_that_goes_on_below_goes_too),
        cmocka_unit_test(each_tools_own_spelling_is_known),
        cmocka_unit_test(a_secret_under_another_name_is_known_by_its_look),
        cmocka_unit_test(a_secret_is_found_wherever_its_name_says_so),
        cmocka_unit_test(the_markup_around_a_secret_stays),
        cmocka_unit_test(a_login_goes_from_a_url_and_a_users_name_stays),
        cmocka_unit_test(a_short_token_goes_from_a_urls_login_or_path),
        cmocka_unit_test(a_name_may_follow_its_value),
        cmocka_unit_test(an_option_needs_no_sign_before_its_value),
        cmocka_unit_test(a_reference_or_a_switch_is_no_secret),
        cmocka_unit_test(an_edit_keeps_the_secrets_of_the_lines_that_it_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
