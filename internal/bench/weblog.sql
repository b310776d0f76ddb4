-- The cases of the weblog suite: a name, and a statement on the next line. $busy is a fiftieth of the rows, $page and
-- $pages are offsets that shrink with the scale, and $sums is a list of 90 sums.

-- count
SELECT count(*) FROM hits
-- count-ads
SELECT count(*) FROM hits WHERE campaign != 0
-- totals
SELECT count(*) AS n, avg(screen_width) AS width, sum(campaign) AS ads FROM hits
-- mean-id
SELECT avg(visitor) AS middle FROM hits
-- visitors
SELECT count(DISTINCT visitor) AS visitors FROM hits
-- phrases
SELECT count(DISTINCT phrase) AS phrases FROM hits
-- days
SELECT min(day) AS earliest, max(day) AS latest FROM hits
-- campaigns
SELECT campaign, count(*) AS n FROM hits WHERE campaign != 0 GROUP BY campaign ORDER BY n DESC
-- region-visitors
SELECT region, count(DISTINCT visitor) AS visitors FROM hits GROUP BY region ORDER BY visitors DESC LIMIT 10
-- region-totals
SELECT region, count(*) AS n, count(DISTINCT visitor) AS visitors, avg(screen_width) AS width, sum(campaign) AS ads FROM hits GROUP BY region ORDER BY n DESC LIMIT 10
-- handset-visitors
SELECT handset, count(DISTINCT visitor) AS visitors FROM hits WHERE handset != '' GROUP BY handset ORDER BY visitors DESC LIMIT 10
-- maker-visitors
SELECT maker, handset, count(DISTINCT visitor) AS visitors FROM hits WHERE handset != '' GROUP BY maker, handset ORDER BY visitors DESC LIMIT 10
-- top-phrases
SELECT phrase, count(*) AS n FROM hits WHERE phrase != '' GROUP BY phrase ORDER BY n DESC LIMIT 10
-- phrase-visitors
SELECT phrase, count(DISTINCT visitor) AS visitors FROM hits WHERE phrase != '' GROUP BY phrase ORDER BY visitors DESC LIMIT 10
-- portal-phrases
SELECT portal, phrase, count(*) AS n FROM hits WHERE phrase != '' GROUP BY portal, phrase ORDER BY n DESC LIMIT 10
-- top-visitors
SELECT visitor, count(*) AS n FROM hits GROUP BY visitor ORDER BY n DESC LIMIT 10
-- top-searches
SELECT visitor, phrase, count(*) AS n FROM hits GROUP BY visitor, phrase ORDER BY n DESC LIMIT 10
-- any-searches
SELECT visitor, phrase, count(*) AS n FROM hits GROUP BY visitor, phrase LIMIT 10
-- minute-searches
SELECT visitor, phrase, extract(minute FROM moment(seen)) AS past_hour, count(*) AS n FROM hits GROUP BY visitor, past_hour, phrase ORDER BY n DESC LIMIT 10
-- one-visitor
SELECT visitor FROM hits WHERE visitor = 4181920212223242526
-- like-count
SELECT count(*) FROM hits WHERE address LIKE '%heron%'
-- like-phrases
SELECT phrase, count(*) AS n, min(address) AS sample_page FROM hits WHERE address LIKE '%heron%' AND phrase != '' GROUP BY phrase ORDER BY n DESC LIMIT 10
-- like-titles
SELECT phrase, count(*) AS n, count(DISTINCT visitor) AS visitors, min(heading) AS sample_heading, min(address) AS sample_page FROM hits WHERE heading LIKE '%Heron%' AND address NOT LIKE '%.heron.%' AND phrase != '' GROUP BY phrase ORDER BY n DESC LIMIT 10
-- like-rows
SELECT * FROM hits WHERE address LIKE '%heron%' ORDER BY seen LIMIT 10
-- first-by-time
SELECT phrase FROM hits WHERE phrase != '' ORDER BY seen LIMIT 10
-- first-by-text
SELECT phrase FROM hits WHERE phrase != '' ORDER BY phrase LIMIT 10
-- first-by-both
SELECT phrase FROM hits WHERE phrase != '' ORDER BY seen, phrase LIMIT 10
-- site-lengths
SELECT site, count(*) AS n, avg(strlen(address)) AS bytes FROM hits WHERE address != '' GROUP BY site HAVING n > $busy ORDER BY bytes DESC LIMIT 25
-- referring-hosts
SELECT regexp_replace(referrer, '^https?://(?:www[.])?([^/]+)/.*', '\1') AS host_name, count(*) AS n, avg(strlen(referrer)) AS bytes, min(referrer) AS sample_page FROM hits WHERE referrer != '' GROUP BY host_name HAVING n > $busy ORDER BY bytes DESC LIMIT 25
-- many-sums
SELECT $sums FROM hits
-- portal-clients
SELECT portal, client, count(*) AS n, avg(screen_width) AS width, sum(reloaded) AS reloads FROM hits WHERE phrase != '' GROUP BY portal, client ORDER BY n DESC LIMIT 10
-- unique-searches
SELECT hit, client, count(*) AS n, avg(screen_width) AS width, sum(reloaded) AS reloads FROM hits WHERE phrase != '' GROUP BY hit, client ORDER BY n DESC LIMIT 10
-- unique-hits
SELECT hit, client, count(*) AS n, avg(screen_width) AS width, sum(reloaded) AS reloads FROM hits GROUP BY hit, client ORDER BY n DESC LIMIT 10
-- top-pages
SELECT address, count(*) AS n FROM hits GROUP BY address ORDER BY n DESC LIMIT 10
-- constant-key
SELECT 7 AS tag, address, count(*) AS n FROM hits GROUP BY 1, 2 ORDER BY n DESC LIMIT 10
-- derived-keys
SELECT client, client - 1 AS a, client - 2 AS b, client - 3 AS c, count(*) AS n FROM hits GROUP BY client, a, b, c ORDER BY n DESC LIMIT 10
-- site-pages
SELECT address, count(*) AS n FROM hits WHERE site = 33 AND day >= '2024-06-01' AND day <= '2024-06-30' AND robot = 0 AND reloaded = 0 AND address != '' GROUP BY address ORDER BY n DESC LIMIT 10
-- site-titles
SELECT heading, count(*) AS n FROM hits WHERE site = 33 AND day >= '2024-06-01' AND day <= '2024-06-30' AND robot = 0 AND reloaded = 0 AND heading != '' GROUP BY heading ORDER BY n DESC LIMIT 10
-- site-links
SELECT address, count(*) AS n FROM hits WHERE site = 33 AND day >= '2024-06-01' AND day <= '2024-06-30' AND reloaded = 0 AND outbound != 0 AND download = 0 GROUP BY address ORDER BY n DESC LIMIT 10 OFFSET $pages
-- site-routes
SELECT channel, portal, campaign, CASE WHEN portal = 0 AND campaign = 0 THEN referrer ELSE '' END AS origin, address, count(*) AS n FROM hits WHERE site = 33 AND day >= '2024-06-01' AND day <= '2024-06-30' AND reloaded = 0 GROUP BY channel, portal, campaign, origin, address ORDER BY n DESC LIMIT 10 OFFSET $pages
-- site-direct
SELECT address_hash, day, count(*) AS n FROM hits WHERE site = 33 AND day >= '2024-06-01' AND day <= '2024-06-30' AND reloaded = 0 AND channel IN (-1, 6) AND referrer_hash = 5051525354555657585 GROUP BY address_hash, day ORDER BY n DESC LIMIT 10 OFFSET $page
-- site-windows
SELECT window_width, window_height, count(*) AS n FROM hits WHERE site = 33 AND day >= '2024-06-01' AND day <= '2024-06-30' AND robot = 0 AND reloaded = 0 AND address_hash = 3031323334353637383 GROUP BY window_width, window_height ORDER BY n DESC LIMIT 10 OFFSET $page
-- site-minutes
SELECT date_trunc('minute', moment(seen)) AS during, count(*) AS n FROM hits WHERE site = 33 AND day >= '2024-06-08' AND day <= '2024-06-09' AND robot = 0 AND reloaded = 0 GROUP BY during ORDER BY during LIMIT 10 OFFSET $pages
