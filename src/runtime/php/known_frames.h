/* PHP's own frames; see runtime/known_frames.h. */
/* clang-format off */
RUNTIME_CODE(
	.files = "php|php7*|php8*|php-fpm*|php-cgi*|libphp*|opcache.so",
	.functions = "zend_*|ZEND_*|zif_*|execute_ex",
	.scripts = "* (built-in)|"
		"GuzzleHttp\\*|Symfony\\*|Illuminate\\*|Doctrine\\*|Predis\\*|Composer\\*|wpdb::*|WpOrg\\*|WP_Http*")
/* clang-format on */
