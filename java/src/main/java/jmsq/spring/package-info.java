/** Spring: its transactions, its listener containers and Spring Boot's configuration. */
package jmsq.spring;
