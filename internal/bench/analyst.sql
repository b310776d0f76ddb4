-- The cases of the analyst suite: a name, and a statement on the next line. They read sales, clicks and logs.

-- monthly-revenue
SELECT strftime(sold, '%Y-%m') AS month, sum(quantity * price) AS revenue FROM sales GROUP BY 1 ORDER BY 1
-- growth
SELECT date_trunc('month', sold) AS month, sum(price) AS revenue, sum(price) - lag(sum(price)) OVER (ORDER BY date_trunc('month', sold)) AS growth FROM sales GROUP BY 1 ORDER BY 1
-- share-of-total
SELECT category, sum(price) / sum(sum(price)) OVER () AS share FROM sales GROUP BY 1 ORDER BY 1
-- moving-average
SELECT sold::DATE AS day, avg(count(*)) OVER (ORDER BY sold::DATE ROWS 6 PRECEDING) AS week FROM sales GROUP BY 1 ORDER BY 1
-- best-products
SELECT region, product, sum(quantity) AS units FROM sales GROUP BY 1, 2 QUALIFY rank() OVER (PARTITION BY region ORDER BY units DESC) <= 3 ORDER BY 1, 3 DESC, 2
-- rollup
SELECT region, category, sum(quantity * price) AS revenue, grouping(region, category) AS level FROM sales GROUP BY ROLLUP (region, category) ORDER BY 4, 1, 2
-- cube
SELECT year(sold) AS y, channel, region, count(*) AS n, avg(price) AS mean FROM sales GROUP BY CUBE (1, 2, 3) ORDER BY 1, 2, 3
-- sets
SELECT store, category, max(price) AS dearest, count(*) AS n FROM sales WHERE quantity > 1 GROUP BY GROUPING SETS ((store), (category), ()) ORDER BY 1, 2
-- pivot
PIVOT sales ON channel USING sum(quantity) GROUP BY category ORDER BY category
-- pivot-years
PIVOT (SELECT region, year(sold) AS y, price FROM sales) ON y IN (2023, 2024, 2025) USING sum(price) ORDER BY region
-- median-price
SELECT category, median(price) AS typical, count(*) AS n FROM sales GROUP BY 1 ORDER BY 1
-- usual-quantity
SELECT region, mode(quantity) AS usual FROM sales GROUP BY 1 ORDER BY 1
-- largest-sales
SELECT store, max(price, 3) AS dearest FROM sales GROUP BY 1 ORDER BY 1
-- channels-of-store
SELECT store, string_agg(DISTINCT channel, ', ' ORDER BY channel) AS channels FROM sales WHERE price > 400 GROUP BY 1 ORDER BY 1
-- place
SELECT region || '/' || channel AS place, count(*) AS n, sum(price) AS revenue FROM sales GROUP BY 1 ORDER BY 1
-- price-bands
SELECT floor(log10(price * quantity)) AS band, count(*) AS n FROM sales GROUP BY 1 ORDER BY 1
-- top-sales-of-store
SELECT store, sale, price FROM sales QUALIFY row_number() OVER (PARTITION BY store ORDER BY price DESC, sale) <= 3 ORDER BY 1, 3 DESC, 2
-- last-purchase
SELECT channel, count(*) AS customers FROM (SELECT channel, row_number() OVER (PARTITION BY customer ORDER BY sale DESC) AS n FROM sales) WHERE n = 1 GROUP BY 1 ORDER BY 1
-- shipping
SELECT address.country, count(*) AS n, avg(price) AS mean FROM sales WHERE address.express GROUP BY 1 ORDER BY 1
-- summary
SUMMARIZE SELECT quantity, price, store FROM sales
-- clicks-by-quarter-hour
SELECT time_bucket(INTERVAL 15 MINUTE, clicked) AS slot, count(*) AS n FROM clicks GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10
-- daily-clicks
SELECT date_trunc('day', clicked) AS day, count(*) AS n FROM clicks GROUP BY 1 ORDER BY 1
-- local-hours
SELECT hour(clicked AT TIME ZONE 'Europe/Berlin') AS hour, count(*) AS n FROM clicks GROUP BY 1 ORDER BY 1
-- weekdays
SELECT dayname(clicked) AS day, device, avg(dwell) AS dwell FROM clicks GROUP BY 1, 2 ORDER BY 1, 2
-- active-users
SELECT clicked::DATE AS day, count(DISTINCT visitor) AS users FROM clicks GROUP BY 1 ORDER BY 1
-- reach
SELECT device, approx_count_distinct(visitor) AS users FROM clicks GROUP BY 1 ORDER BY 1
-- funnel
SELECT count(DISTINCT visitor) FILTER (event = 'view') AS viewed, count(DISTINCT visitor) FILTER (event = 'cart') AS carted, count(DISTINCT visitor) FILTER (event = 'buy') AS bought FROM clicks
-- sections
SELECT regexp_extract(url, '^https://[^/]+/([a-z]+)', 1) AS section, count(*) AS n FROM clicks GROUP BY 1 ORDER BY 1
-- searches
SELECT device, count(*) AS n FROM clicks WHERE url ILIKE '%/SEARCH/%' GROUP BY 1 ORDER BY 1
-- hosts
SELECT split_part(url, '/', 3) AS host, sum(dwell) AS dwell FROM clicks WHERE event = 'view' GROUP BY 1 ORDER BY 1
-- experiments
SELECT properties ->> '$.variant' AS variant, count(*) AS n, count(*) FILTER (event = 'buy') AS bought FROM clicks GROUP BY 1 ORDER BY 1
-- tags
SELECT tag, count(*) AS n FROM clicks, unnest(tags) AS u(tag) GROUP BY 1 ORDER BY 1
-- tags-by-device
SELECT device, tag, avg(dwell) AS dwell FROM (SELECT device, dwell, unnest(tags) AS tag FROM clicks) GROUP BY 1, 2 ORDER BY 1, 2
-- latency
SELECT service, quantile_cont(latency, [0.5, 0.95, 0.99]) AS percentiles FROM logs GROUP BY 1 ORDER BY 1
-- slow-hours
SELECT hour(logged) AS hour, quantile_disc(latency, 0.99) AS worst, count(*) AS n FROM logs WHERE status < 500 GROUP BY 1 ORDER BY 1
-- sizes
SELECT method, approx_quantile(bytes, 0.9) AS large FROM logs GROUP BY 1 ORDER BY 1
-- error-rate
SELECT time_bucket(INTERVAL 1 HOUR, logged) AS hour, avg((status >= 500)::INTEGER) AS errors FROM logs GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10
-- latest-of-host
SELECT DISTINCT ON (host) host, logged, status FROM logs ORDER BY host, logged DESC
-- timeouts
SELECT strftime(logged, '%Y-%m-%d %H:00') AS hour, count(*) AS n FROM logs WHERE message ILIKE '%timeout%' GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10
-- all-activity
SELECT day, source, count(*) AS n FROM (SELECT sold::DATE AS day, 'sale' AS source FROM sales UNION ALL SELECT logged::DATE, 'log' FROM logs) GROUP BY 1, 2 ORDER BY 1, 2
